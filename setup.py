"""Metadata lives here and in package.xml: colcon cannot build from a [project] table in pyproject.toml."""

from glob import glob
from xml.etree import ElementTree

from setuptools import find_packages, setup

NAME = "ebm_grasp_ros"
MANIFEST = ElementTree.parse("package.xml")

setup(
    name=NAME,
    version=MANIFEST.findtext("version"),
    description=MANIFEST.findtext("description"),
    license=MANIFEST.findtext("license"),
    python_requires=">=3.10",
    packages=find_packages(include=[f"{NAME}*"]) + find_packages("training"),
    package_dir={"ebm_grasp_training": "training/ebm_grasp_training"},
    package_data={f"{NAME}.model": ["*.safetensors"], f"{NAME}.ros.tools": ["demo_frame.npz"]},
    data_files=[
        ("share/ament_index/resource_index/packages", [f"resource/{NAME}"]),
        (f"share/{NAME}", ["package.xml"]),
        (f"share/{NAME}/launch", glob("launch/*.launch.py")),
        (f"share/{NAME}/config", glob("config/*.yaml") + glob("config/*.rviz") + glob("config/*.xml")),
    ],
    install_requires=[
        "numba>=0.57",
        "numpy>=1.21",
        "opencv-python-headless>=4.5",
        "pillow>=9",
        "pyyaml>=5.4",
        "safetensors>=0.4",
        "threadpoolctl>=3.1",
        "torch>=2.4",
    ],
    extras_require={
        "train": [
            "coacd",
            "filelock>=3.7",
            "h5py",
            "matplotlib",
            "mujoco",
            "scipy",
            "tensorboard",
            "tqdm",
            "trimesh",
        ],
        "files": ["pypcd4>=1.4", "rosbags>=0.11", "tqdm", "trimesh>=4"],
        "test": ["pytest", "pytest-xdist"],
    },
    entry_points={
        "console_scripts": [
            f"ebm-grasp = {NAME}.cli.main:main",
            f"planner = {NAME}.ros.main:main",
            f"demo_camera = {NAME}.ros.tools.camera:main",
            f"pregrasp_example = {NAME}.ros.tools.pregrasp_example:main",
            f"pick_example = {NAME}.ros.tools.pick_example:main",
            "cell = ebm_grasp_training.cell.node:main",
        ]
    },
    zip_safe=False,
)
