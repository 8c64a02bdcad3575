"""How hot loops are compiled and cached, and the hashing and tables that they stand on."""
