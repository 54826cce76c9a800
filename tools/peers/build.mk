# SPDX-License-Identifier: MIT

# Too large for CI. MODEL_PYTHON needs the packages that tools/peers/onnx_models.py names.
LARGE_MODELS ?= mobilenet_v2 efficientnet_b0 resnet50 video3d minilm resnet50_trained vit_b16
MODEL_PYTHON ?= $(PYTHON)

.PHONY: test-large
test-large: all $(PYTHON_READY)
	$(Q)models=$$($(MODEL_PYTHON) tools/peers/onnx_models.py $(LARGE_MODELS)) && \
		NNACCEL_LARGE_MODELS=$$models NNACCEL_BUILD=$(O) \
		$(PYTHON) -m pytest tests/test_onnx_models.py --quiet -k large $(ARGS)
