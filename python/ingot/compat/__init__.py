"""Stand-ins for other packages, so that a script switches by changing one import."""
