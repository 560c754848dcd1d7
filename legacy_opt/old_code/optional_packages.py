"""Tells how to install a package that old code imports and this environment lacks."""

_DISTRIBUTIONS = {
    "Bio": "biopython", "PIL": "pillow", "bs4": "beautifulsoup4", "cv2": "opencv-python", "rl": "--no-deps keras-rl",
    "skimage": "scikit-image", "sklearn": "scikit-learn", "keras_tuner": "--no-deps keras-tuner",
    **{
        name: name.replace("_", "-")
        for name in """
            albumentations cairocffi editdistance gensim graphviz gym h5py imageio imgaug imutils joblib librosa
            lightgbm matplotlib nibabel nltk pandas pydicom pydot scipy seaborn spacy statsmodels tensorboard
            tensorflow_datasets tensorflow_hub tqdm xgboost
        """.split()
    },
    "pylab": "matplotlib",
}  # fmt: skip
"""By the name that is imported. Any other name may be a lost file of the user's, and a stranger's package on PyPI."""


def advise(error: ModuleNotFoundError) -> None:
    """Add the `pip install` line to the message, which is all that code sees that catches the error."""
    if error.name in _DISTRIBUTIONS and "pip install" not in error.msg:
        error.msg += f". Install it with: pip install {_DISTRIBUTIONS[error.name]}"
