"""Principal components: by ``gram`` where one side of the matrix is short, by ``krylov`` where neither need be, and
by ``rough`` where they need not be exact."""
