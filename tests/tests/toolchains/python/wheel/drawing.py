"""A package that draws a number when it is imported."""

import os

SALT = os.urandom(16)
