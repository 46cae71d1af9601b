# Set-up, build and run in one command. The build itself is CMake's: see CMakePresets.json.
BUILD ?= build
GPU_TARGETS ?= $(shell .ci/gpu-targets)
CMAKE_FLAGS ?=

configure = cmake --preset dev -B '$(BUILD)' $(CMAKE_FLAGS) \
  $(if $(GPU_TARGETS),'-DCMAKE_CUDA_ARCHITECTURES=$(GPU_TARGETS)')

.PHONY: run test archive

run:
	@.ci/setup build
	$(configure)
	cmake --build '$(BUILD)' --target mdmini
	'$(BUILD)/mdmini' run lj.yaml

test:
	@.ci/setup test
	$(configure)
	cmake --build '$(BUILD)'
	OMP_WAIT_POLICY=passive ctest --test-dir '$(BUILD)' --parallel 2 --output-on-failure --no-tests=error
	@.ci/setup .ci/python.yml; case $$? in \
	  0) MDMINI='$(abspath $(BUILD))/mdmini' .tools/python/bin/python -m pytest ;; \
	  3) echo 'SKIPPED: the Python tests, which need that environment' ;; \
	  *) exit 1 ;; \
	esac

archive:
	@.ci/setup build
	@.ci/setup .ci/release.yml
	@.ci/setup .ci/release-cuda.yml
	cmake --preset release $(CMAKE_FLAGS)
	cmake --build --preset release --target package
