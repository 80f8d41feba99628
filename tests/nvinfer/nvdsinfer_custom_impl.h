// A stand-in for DeepStream's header, with the documented fields that a box parser uses.
#pragma once
#include <vector>

enum NvDsInferDataType { FLOAT, HALF, INT8, INT32 };
struct NvDsInferDims { unsigned numDims, d[8], numElements; };
struct NvDsInferLayerInfo {
    NvDsInferDataType dataType;
    NvDsInferDims inferDims;
    int bindingIndex;
    const char* layerName;
    void* buffer;
    int isInput;
};
struct NvDsInferNetworkInfo { unsigned width, height, channels; };
struct NvDsInferParseDetectionParams {
    unsigned numClassesConfigured;
    std::vector<float> perClassPreclusterThreshold, perClassPostclusterThreshold;
};
struct NvDsInferObjectDetectionInfo { unsigned classId; float left, top, width, height, detectionConfidence; };

using Parser = bool(std::vector<NvDsInferLayerInfo> const&, NvDsInferNetworkInfo const&,
                    NvDsInferParseDetectionParams const&, std::vector<NvDsInferObjectDetectionInfo>&);
#define CHECK_CUSTOM_PARSE_FUNC_PROTOTYPE(function) extern "C" Parser function
