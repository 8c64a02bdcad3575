"""The learned policies: forecast, options, ruling out, features, network and policy file."""
