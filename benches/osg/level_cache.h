// Keeps the simplified triangles of a scene file's meshes, which take minutes to compute, for the following runs.

#pragma once

#include <cstdio>
#include <fstream>
#include <stdexcept>
#include <vector>

struct SimplifiedLevel {
    // In metres.
    float error;
    std::vector<unsigned> indices;
};
using SimplifiedLevels = std::vector<SimplifiedLevel>;

// The entries have no keys, so every run must request the same meshes in the same order.
class LevelCache {
    const std::string path;
    std::ifstream input;
    std::ofstream output;

    std::string get_partial_path() const { return path + ".partial"; }

    size_t read_count() {
        uint32_t count = 0;
        if (!input.read(reinterpret_cast<char*>(&count), sizeof count))
            throw std::runtime_error(path + " has fewer meshes than the scene file");
        return count;
    }

    void write_count(uint32_t count) { output.write(reinterpret_cast<const char*>(&count), sizeof count); }

    SimplifiedLevels read_levels() {
        SimplifiedLevels levels(read_count());
        for (auto& [error, indices] : levels) {
            input.read(reinterpret_cast<char*>(&error), sizeof error);
            indices.resize(read_count());
            input.read(reinterpret_cast<char*>(indices.data()), indices.size() * sizeof(unsigned));
        }
        return levels;
    }

    void write_levels(const SimplifiedLevels& levels) {
        if (!output.is_open()) output.open(get_partial_path(), std::ios::binary);
        write_count(levels.size());
        for (const auto& [error, indices] : levels) {
            output.write(reinterpret_cast<const char*>(&error), sizeof error);
            write_count(indices.size());
            output.write(reinterpret_cast<const char*>(indices.data()), indices.size() * sizeof(unsigned));
        }
    }

public:
    // An empty `file_name` disables the cache.
    explicit LevelCache(const std::string& file_name) : path(file_name), input(file_name, std::ios::binary) {}

    // The file gets its name last, so that an interrupted run leaves no cache.
    ~LevelCache() {
        if (output.is_open() && output.flush()) std::rename(get_partial_path().c_str(), path.c_str());
    }

    template <class ComputeLevels>
    SimplifiedLevels get_next(ComputeLevels compute_levels) {
        if (input.is_open()) return read_levels();
        SimplifiedLevels levels = compute_levels();
        if (!path.empty()) write_levels(levels);
        return levels;
    }
};
