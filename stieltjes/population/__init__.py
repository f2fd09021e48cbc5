"""Classes of Gaussian samples with any covariances, and the fixed point of their resolvent."""
