"""Many tables from one epsilon: planned together, and estimated so that they agree."""
