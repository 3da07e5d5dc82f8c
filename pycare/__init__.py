from pycare import datasets
from pycare.errors import *
from pycare.car.model import CAR
from pycare.resampling.streams import RSeed
from pycare.rstyle.care import *
from pycare.rstyle.fdrtool import *
from pycare.rstyle.corpcor import *
from pycare.rstyle.relaimpo import *
