# `make demo`, `make pick` and `make test` need only Python 3.10 to 3.14 and make, on x86-64 Linux.
# They use ROS 2 Jazzy from community wheels, in a venv of their own. On a robot, see docs/install.md.

PYTHON ?= python3
VENV ?= .venv
KILTED := $(VENV)/kilted
TORCH_INDEX ?= https://download.pytorch.org/whl/cpu

SHELL := bash
PINS := config/constraints.txt
PIP := $(VENV)/bin/python -m pip install --quiet --no-compile --constraint $(PINS)
ROS_WHEELS := 'ros-jazzy-rclpy[fastrtps]' ros-jazzy-std-srvs ros-jazzy-{sensor,geometry,visualization,diagnostic}-msgs
KILTED_WHEELS := 'ros-kilted-rclpy[fastrtps]==9.1.2' ros-kilted-{std-srvs,{sensor,geometry,visualization,diagnostic}-msgs}==5.5.1
FIRST_START := python -c 'import ebm_grasp_ros; ebm_grasp_ros.Planner()'
TWO_WORKERS := --numprocesses=2 --dist=loadgroup
# A ROS that is sourced in the caller's shell must not mix with the wheels.
unexport PYTHONPATH LD_LIBRARY_PATH AMENT_PREFIX_PATH COLCON_PREFIX_PATH CMAKE_PREFIX_PATH RMW_IMPLEMENTATION ROS_DISTRO
# pip compiles nothing, to be quick, so Python must keep what it compiles.
unexport PYTHONDONTWRITEBYTECODE
export PATH := $(abspath $(VENV))/bin:$(PATH)

.PHONY: demo pick test test-kilted lint build clean
.NOTPARALLEL:

demo: build
	source install/setup.bash && python -m ebm_grasp_ros.ros.tools.demo --out out/demo.png

pick: $(VENV)/.test build
	source install/setup.bash && python -m ebm_grasp_training.cell.demo $(PICK_ARGS)

# numba compiles the sources and colcon's copy of them on one core, while mypy has the other.
test: $(VENV)/.test build
	(source install/setup.bash && $(FIRST_START) && cd log && $(FIRST_START)) & $(MAKE) lint && wait
	colcon test --return-code-on-test-failure --event-handlers console_direct+ --pytest-args $(TWO_WORKERS) $(PYTEST_ARGS)

# The node's tests again on Kilted's rclpy, from the source tree. Those of the tools and of real frames are left out.
test-kilted: $(KILTED)/.ready
	PYTHONPATH=$(CURDIR):$(CURDIR)/training $(KILTED)/bin/python -m pytest test/ros -k 'not (benchmark or demo or example_loop or real_frames)' $(PYTEST_ARGS)

lint: $(VENV)/.test
	ruff check
	ruff format --check
	mypy

build: $(VENV)/.demo
	rm -rf build/ebm_grasp_ros install/ebm_grasp_ros
	colcon build

clean:
	rm -rf .venv build install log

# PyPI's torch brings gigabytes of CUDA. Take a CPU build from pip's own sources, else from PyTorch, else that one.
# The package is installed only for its dependencies; the copy that runs is colcon's.
$(VENV)/.demo: $(PINS) setup.py
	$(PYTHON) -m venv $(VENV)
	@echo "Installing torch and ROS 2 into $(VENV); this takes a few minutes, once."
	@$(PIP) --no-deps "$$(grep '^torch==' $(PINS))+cpu" 2>/dev/null \
	  || $(PIP) --no-deps --retries 1 --index-url $(TORCH_INDEX) torch \
	  || echo "No CPU build of torch was found; installing PyPI's, which is much larger."
	$(PIP) . colcon-common-extensions $(ROS_WHEELS)
	$(VENV)/bin/python -m pip uninstall --quiet --yes ebm_grasp_ros
	touch $@

$(VENV)/.test: $(VENV)/.demo
	$(PIP) '.[train,files,test]' ruff mypy types-PyYAML
	$(VENV)/bin/python -m pip uninstall --quiet --yes ebm_grasp_ros
	touch $@

# This venv holds only ROS. A .pth file lends it torch and the rest from the first.
$(KILTED)/.ready: $(VENV)/.test
	$(PYTHON) -m venv --clear --without-pip $(KILTED)
	grep -v '^ros' $(PINS) > $(KILTED)/pins.txt
	$(VENV)/bin/python -m pip --python $(KILTED)/bin/python install --quiet --no-compile \
	  --constraint $(KILTED)/pins.txt $(KILTED_WHEELS)
	echo $(abspath $(VENV))/lib/python3*/site-packages > "$$(echo $(KILTED)/lib/python3*/site-packages)/shared.pth"
	touch $@
