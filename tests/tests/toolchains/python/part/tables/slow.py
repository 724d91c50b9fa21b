"""Takes longer to import than a call of the guest may."""

import time

time.sleep(1.5)
