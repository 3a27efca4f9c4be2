"""The steps that only GliomaTextureMap has: for each, the job that it starts and its panel."""
