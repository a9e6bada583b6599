"""The logics: what connectives and quantifiers mean on truth values between 0 and 1."""
