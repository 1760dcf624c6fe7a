"""What a fit is: its parameters, EM, and what it says of a row."""
