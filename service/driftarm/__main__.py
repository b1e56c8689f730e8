import os


def main() -> None:
    # The matrices are small, so more BLAS threads only fight the other workers. Numpy reads this on import.
    for variable in ("OPENBLAS_NUM_THREADS", "OMP_NUM_THREADS", "VECLIB_MAXIMUM_THREADS"):
        os.environ.setdefault(variable, "1")
    from driftarm import cli

    cli.main()


if __name__ == "__main__":
    main()
