"""The learners. The only package that imports torch."""
