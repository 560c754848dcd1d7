from pathlib import Path

from setuptools import find_packages, setup

PACKAGES = ["legacy_opt", "modern_opt", "migration"]

setup(
    name="keras-migrate",
    version="0.2.0",
    description="Run old Keras checkpoints, move them to Keras 3 with their optimizer state, and prove the two equal.",
    long_description=Path(__file__).with_name("README.md").read_text(encoding="utf-8"),
    long_description_content_type="text/markdown",
    license="Apache-2.0",
    python_requires=">=3.11",
    packages=find_packages(include=[pattern for name in PACKAGES for pattern in (name, f"{name}.*")]),
    package_data={name: ["py.typed"] for name in PACKAGES},
    entry_points={"console_scripts": ["keras-migrate = migration.cli.main:main"]},
    # The lower bounds are versions that the suite has passed on.
    install_requires=[
        "tensorflow>=2.22,<2.23",
        "tf-keras>=2.22,<2.23",
        "keras>=3.16,<4",
        "numpy>=2.4",
        "h5py>=3.14",
        "click>=8.5",
        "filelock>=3.16",
        "google-crc32c>=1.9",
        "matplotlib>=3.11",
        "packaging>=24",
        "pillow>=11",
        "platformdirs>=4.3",
        "protobuf>=7.37",
        "pyyaml>=6",
        "rich>=15",
        # For the real old Keras, which imports the first and has a callback for the second.
        "scipy>=1.17",
        "tensorboard>=2.22",
    ],
    extras_require={
        "test": ["pytest>=8", "pytest-xdist>=3", "hypothesis>=6.100", "jax>=0.10"],
        "lint": ["import-linter>=2.6", "ruff", "mypy", "types-PyYAML", "build"],
    },
    classifiers=[
        "Intended Audience :: Science/Research",
        "Programming Language :: Python :: 3",
        "Topic :: Scientific/Engineering :: Artificial Intelligence",
        "Typing :: Typed",
    ],
)
