"""The mathematics: arrays in, arrays out. No pandas and no scikit-learn."""
