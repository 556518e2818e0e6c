"""`patch_pybullet`: recording what a program gives the engine, and answering its camera."""
