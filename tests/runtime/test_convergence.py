from concurrent.futures import ThreadPoolExecutor

from ssmbc._runtime.convergence import inner_fits, warn_unconverged


def test_inner_fits_silence_only_their_own_thread_and_only_meanwhile(recwarn):
    with ThreadPoolExecutor(1) as pool:
        pool.submit(int).result()
        with inner_fits():
            warn_unconverged("inner")
            pool.submit(warn_unconverged, "elsewhere").result()
    warn_unconverged("later")
    assert [str(warning.message) for warning in recwarn] == ["elsewhere", "later"]
