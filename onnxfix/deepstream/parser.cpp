// Reads a detector's padded rows for nvinfer. Written by onnxfix, which has tested such a parser against the
// documented structs but not inside DeepStream.
//
//   g++ -shared -fPIC -O2 -o $library.so $library.cpp
//       -I/opt/nvidia/deepstream/deepstream/sources/includes -I/usr/local/cuda/include

#include <algorithm>
#include <atomic>
#include <cstdint>
#include <cstdio>
#include <cstring>
#include <vector>

#include "nvdsinfer_custom_impl.h"

namespace {

struct Column {
    const char* output;
    int perRow;
    int first;
};

const Column kBoxes = $boxes;
const Column kScores = $scores;
const Column kClasses = $classes;
const char* const kCount = $count;
const int kRows = $rows;
const bool kNormalized = $normalized;

// nvinfer hands over one frame at a time, so no layer has a batch axis here.
const NvDsInferLayerInfo* find(const std::vector<NvDsInferLayerInfo>& layers, const char* name, int elements) {
    for (const auto& layer : layers) {
        const bool readable = layer.dataType == FLOAT || layer.dataType == INT32;
        if (name && !std::strcmp(layer.layerName, name) && readable && int(layer.inferDims.numElements) == elements)
            return &layer;
    }
    return nullptr;
}

float at(const NvDsInferLayerInfo* layer, int index) {
    if (layer->dataType == INT32) return float(static_cast<const int32_t*>(layer->buffer)[index]);
    return static_cast<const float*>(layer->buffer)[index];
}

float limited(float value, unsigned size) {
    return std::min(std::max(0.0f, kNormalized ? value * size : value), float(size));
}

}  // namespace

extern "C" bool $function(std::vector<NvDsInferLayerInfo> const& layers, NvDsInferNetworkInfo const& network,
        NvDsInferParseDetectionParams const& params, std::vector<NvDsInferObjectDetectionInfo>& objects) {
    const auto* boxes = find(layers, kBoxes.output, kRows * kBoxes.perRow);
    const auto* scores = find(layers, kScores.output, kRows * kScores.perRow);
    const auto* classes = find(layers, kClasses.output, kRows * kClasses.perRow);
    const auto* count = find(layers, kCount, 1);
    if (!boxes || !scores || (kClasses.output && !classes) || (kCount && !count)) {
        std::fprintf(stderr, "$function: the engine's outputs are not those that this parser was written for\n");
        return false;
    }
    static std::atomic<bool> warned{false};
    const auto* truncated = find(layers, "truncated", 1);
    if (truncated && at(truncated, 0) && !warned.exchange(true))
        std::fprintf(stderr, "$function: a frame reached one of the model's limits, and may lack detections\n");

    const int rows = count ? std::min(int(at(count, 0)), kRows) : kRows;
    for (int row = 0; row < rows; ++row) {
        const float score = at(scores, row * kScores.perRow + kScores.first);
        const float label = classes ? at(classes, row * kClasses.perRow + kClasses.first) : 0;
        // An exporter's own dummy rows are counted, and have a score of zero.
        if (!(score > 0 && label >= 0 && label < params.perClassPreclusterThreshold.size())) continue;
        if (score < params.perClassPreclusterThreshold[unsigned(label)]) continue;
        const int start = row * kBoxes.perRow + kBoxes.first;
        const float a = at(boxes, start), b = at(boxes, start + 1), c = at(boxes, start + 2), d = at(boxes, start + 3);
        const float corners[] = {$corners};
        NvDsInferObjectDetectionInfo object{};
        object.classId = unsigned(label);
        object.detectionConfidence = score;
        object.left = limited(corners[0], network.width);
        object.top = limited(corners[1], network.height);
        object.width = limited(corners[2], network.width) - object.left;
        object.height = limited(corners[3], network.height) - object.top;
        if (object.width > 0 && object.height > 0) objects.push_back(object);
    }
    return true;
}

CHECK_CUSTOM_PARSE_FUNC_PROTOTYPE($function);
