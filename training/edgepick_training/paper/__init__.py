"""The experiments of the paper's section 5, and their figures."""
