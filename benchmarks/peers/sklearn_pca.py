"""python sklearn_pca.py MATRIX.npy COMPONENTS ANSWER.npz THREADS: load a matrix whole, and fit it in place."""

import sys
import time

import numpy as np
from sklearn.decomposition import PCA
from threadpoolctl import threadpool_limits

threadpool_limits(int(sys.argv[4]))
started = time.perf_counter()
model = PCA(int(sys.argv[2]), svd_solver="randomized", copy=False, random_state=0)
scores = model.fit_transform(np.load(sys.argv[1]))
np.savez(sys.argv[3], seconds=time.perf_counter() - started, scores=scores, variances=model.explained_variance_)
