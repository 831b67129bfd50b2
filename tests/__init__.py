from heatlite.scheduler import patch

patch()
