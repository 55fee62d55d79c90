// Writes the tiles and levels of detail that osg_bench builds, so that the VTK peer draws the same ones.
//
// The file is little-endian. For each mesh of the scene file, it has a u32 tile count, and then for each tile:
// - the f32 centre and radius of its bounding sphere, and a u32 level count;
// - for each level, from the finest: the f32 distance from which it is used, and five arrays, each of which begins with
//   its u32 size in bytes: positions, RGBA colours, normals, texture coordinates and u32 indices.
// A level of points has only positions and colours.

#pragma once

#include <osg/Geometry>
#include <osg/LOD>

#include <fstream>
#include <vector>

class LevelWriter {
    std::ostream& output;

    template <class Value>
    void write_value(const Value& value) {
        output.write(reinterpret_cast<const char*>(&value), sizeof value);
    }

    // A null `data` is written as an empty array.
    void write_array(const osg::BufferData* data) {
        const uint32_t size = data ? data->getTotalDataSize() : 0;
        write_value(size);
        if (size > 0) output.write(static_cast<const char*>(data->getDataPointer()), size);
    }

    void write_level(const osg::Geometry& geometry, float min_distance) {
        const osg::ref_ptr<osg::UIntArray> indices = new osg::UIntArray;
        if (const osg::DrawElements* elements = geometry.getPrimitiveSet(0)->getDrawElements()) {
            for (unsigned corner = 0; corner < elements->getNumIndices(); ++corner)
                indices->push_back(elements->index(corner));
        }
        write_value(min_distance);
        write_array(geometry.getVertexArray());
        write_array(geometry.getColorArray());
        write_array(geometry.getNormalArray());
        write_array(geometry.getTexCoordArray(0));
        write_array(indices);
    }

    static void collect_tiles(const osg::Node* node, std::vector<const osg::LOD*>& tiles) {
        if (const auto tile = dynamic_cast<const osg::LOD*>(node)) {
            tiles.push_back(tile);
        } else if (const osg::Group* group = node->asGroup()) {
            for (unsigned child = 0; child < group->getNumChildren(); ++child)
                collect_tiles(group->getChild(child), tiles);
        }
    }

public:
    explicit LevelWriter(std::ostream& stream) : output(stream) {}

    void write_mesh(const osg::Node* mesh_node) {
        std::vector<const osg::LOD*> tiles;
        collect_tiles(mesh_node, tiles);
        write_value(uint32_t(tiles.size()));
        for (const osg::LOD* tile : tiles) {
            write_value(osg::Vec4f(tile->getCenter(), tile->getRadius()));
            write_value(uint32_t(tile->getNumChildren()));
            for (unsigned level = 0; level < tile->getNumChildren(); ++level)
                write_level(*tile->getChild(level)->asGeometry(), tile->getMinRange(level));
        }
    }
};

// Returns whether the file was written completely.
inline bool export_levels(const std::vector<osg::Node*>& mesh_nodes, const std::string& file_name) {
    std::ofstream output(file_name, std::ios::binary);
    LevelWriter writer(output);
    for (const osg::Node* node : mesh_nodes) writer.write_mesh(node);
    return output.flush().good();
}
