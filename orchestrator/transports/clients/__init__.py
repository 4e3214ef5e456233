"""fabric's and adbutils' own objects for users' scripts, on connections that orch makes and checks."""
