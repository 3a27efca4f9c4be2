"""The steps that only SRANOClassifier has: for each, the job that it starts and its panel."""
