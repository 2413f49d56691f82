from app.features.tail_fits.analysis import TAIL_FITS, warm
from app.features.tail_fits.routes import router
from app.jobs.analysis import Feature

__all__ = ["FEATURE", "TAIL_FITS"]

FEATURE = Feature(tasks=[TAIL_FITS], routers=[router], warm=warm)
