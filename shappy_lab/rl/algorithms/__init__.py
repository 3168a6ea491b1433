"""Learning algorithms. Each has a config, an `AlgorithmCfg`, that builds it and says what its weights depend on."""
