"""Only a message names this module, so each guest instance imports it."""

import random

SALT = random.random()
