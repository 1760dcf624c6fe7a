# What other kernels share with em_switches.h, so that they fit a normal as the M-step does.
cdef extern from "em/em_switches.h" nogil:
    const double PRIOR_ROWS "EM_PRIOR_ROWS"
    double larger "em_larger"(double a, double b)
