"""One module for each kind of model, all behind `protocol.Backend`."""
