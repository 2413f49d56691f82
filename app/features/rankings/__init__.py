from app.jobs.analysis import Feature

FEATURE = Feature()
