"""The experiments of Li et al. 2021: three neural networks on clips cut at the labels."""
