// Calls a parser as nvinfer does. Its arguments are, for each layer: a name, "f" or "i", and a file of numbers.
#include <cstdio>
#include <fstream>
#include <iterator>

#include "nvdsinfer_custom_impl.h"

extern "C" Parser NvDsInferParseOnnxFix;

int main(int count, char** arguments) {
    std::vector<std::vector<char>> buffers;
    std::vector<NvDsInferLayerInfo> layers;
    for (int index = 1; index < count; index += 3) {
        std::ifstream file(arguments[index + 2], std::ios::binary);
        buffers.emplace_back(std::istreambuf_iterator<char>(file), std::istreambuf_iterator<char>());
        const unsigned elements = buffers.back().size() / 4;
        const auto type = *arguments[index + 1] == 'f' ? FLOAT : INT32;
        layers.push_back({type, {1, {elements}, elements}, index, arguments[index], buffers.back().data(), 0});
    }
    std::vector<NvDsInferObjectDetectionInfo> objects;
    if (!NvDsInferParseOnnxFix(layers, {128, 128, 3}, {3, {0.25f, 0.25f, 0.25f}, {}}, objects)) return 1;
    for (const auto& o : objects)
        std::printf("%f %f %f %f %f %u\n", o.left, o.top, o.left + o.width, o.top + o.height, o.detectionConfidence, o.classId);
}
