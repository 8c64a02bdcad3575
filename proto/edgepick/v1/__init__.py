"""Version 1 of the API, generated from offloading.proto."""
