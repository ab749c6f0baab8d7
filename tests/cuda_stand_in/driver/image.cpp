// NVIDIA does not document these layouts. They are what nvcc 12 and 13 write.
#include "driver/image.h"

#include "report.h"

#include <algorithm>
#include <cstdint>
#include <cstring>
#include <dlfcn.h>
#include <elf.h>
#include <string_view>

namespace stand_in {

struct FatHeader {
    uint32_t magic;
    uint16_t version, header_size;
    uint64_t size;
};

struct FatEntry {
    uint16_t kind, version;
    uint32_t header_size;
    uint64_t size;
    uint32_t compressed_size, options;
    uint16_t minor, major;
    uint32_t capability, name_offset, name_size;
    uint64_t flags, unused, plain_size;
};

enum : uint32_t {
    FAT_MAGIC = 0xBA55ED50,
    KIND_PTX = 1,
    KIND_CODE = 2,
    FLAG_LZ4 = 0x2000,
    FLAG_ZSTD = 0x8000,
    SIZED_ATTRIBUTE = 4,
    ATTRIBUTE_MOST_THREADS = 0x05,
    ATTRIBUTE_PARAMETER = 0x17
};

template <typename Value> static Value value_at(std::string_view bytes, size_t offset) {
    require(offset + sizeof(Value) <= bytes.size(), "the image is damaged");
    Value value = {};
    memcpy(&value, bytes.data() + offset, sizeof value);
    return value;
}

// Every system has these libraries, but few have their headers.
template <typename Function> static Function *function_in(const char *library, const char *name) {
    void *loaded = dlopen(library, RTLD_NOW);
    require(loaded, "the stand-in needs ", library, " to read this image");
    return reinterpret_cast<Function *>(dlsym(loaded, name));
}

static std::string contents_of(std::string_view whole_entry) {
    auto entry = value_at<FatEntry>(whole_entry, 0);
    std::string_view stored = whole_entry.substr(entry.header_size);
    if (!(entry.flags & (FLAG_LZ4 | FLAG_ZSTD)))
        return std::string(stored);
    using Lz4 = int(const char *, char *, int, int);
    using Zstd = size_t(void *, size_t, const void *, size_t);
    std::string plain(entry.plain_size, '\0');
    size_t size = entry.flags & FLAG_LZ4
                      ? function_in<Lz4>("liblz4.so.1", "LZ4_decompress_safe")(
                            stored.data(), plain.data(), entry.compressed_size, plain.size())
                      : function_in<Zstd>("libzstd.so.1", "ZSTD_decompress")(
                            plain.data(), plain.size(), stored.data(), entry.compressed_size);
    require(size == plain.size(), "the image is damaged");
    return plain;
}

static Signature read_attributes(std::string_view records) {
    Signature signature;
    for (size_t at = 0; at < records.size();) {
        bool is_sized = value_at<uint8_t>(records, at) == SIZED_ATTRIBUTE;
        auto attribute = value_at<uint8_t>(records, at + 1);
        if (is_sized && attribute == ATTRIBUTE_MOST_THREADS)
            signature.most_threads = value_at<uint32_t>(records, at + 4);
        if (is_sized && attribute == ATTRIBUTE_PARAMETER) {
            std::vector<size_t> &sizes = signature.parameter_sizes;
            size_t ordinal = value_at<uint16_t>(records, at + 8);
            sizes.resize(std::max(sizes.size(), ordinal + 1));
            sizes[ordinal] = value_at<uint32_t>(records, at + 12) >> 18;
        }
        at += 4 + (is_sized ? value_at<uint16_t>(records, at + 2) : 0);
    }
    return signature;
}

// Each kernel has a section of attributes.
static Signatures read_code(std::string_view code) {
    const std::string_view prefix = ".nv.info.";
    require(code.substr(0, SELFMAG) == ELFMAG, "the image's code is not ELF");
    auto header = value_at<Elf64_Ehdr>(code, 0);
    auto section = [&](size_t index) {
        return value_at<Elf64_Shdr>(code, header.e_shoff + index * header.e_shentsize);
    };
    Signatures kernels;
    for (size_t index = 0; index < header.e_shnum; index++) {
        Elf64_Shdr found = section(index);
        std::string name = code.substr(section(header.e_shstrndx).sh_offset + found.sh_name).data();
        if (name.rfind(prefix, 0) == 0)
            kernels[name.substr(prefix.size())] =
                read_attributes(code.substr(found.sh_offset, found.sh_size));
    }
    return kernels;
}

static size_t number_after(const std::string &text, const char *mark, size_t otherwise) {
    size_t at = text.find(mark);
    return at == std::string::npos ? otherwise : std::stoul(text.substr(at + strlen(mark)));
}

// A parameter is like ".param .u64 name" or ".param .align 4 .b8 name[280]".
static size_t size_of_parameter(const std::string &declaration) {
    size_t bits = 0;
    for (const char *type : {" .b", " .f", " .s", " .u"})
        bits = number_after(declaration, type, bits);
    return bits / 8 * number_after(declaration, "[", 1);
}

static Signatures read_ptx(const std::string &ptx) {
    const std::string_view mark = ".entry ";
    Signatures kernels;
    for (size_t at = 0; (at = ptx.find(mark, at)) != std::string::npos;) {
        at += mark.size();
        std::string head = ptx.substr(at, ptx.find('{', at) - at);
        size_t open = head.find('('), close = head.find(')');
        Signature &signature = kernels[head.substr(0, open)];
        for (const std::string &parameter : split(head.substr(open + 1, close - open - 1), ','))
            signature.parameter_sizes.push_back(size_of_parameter(parameter));
        signature.most_threads = number_after(head, ".maxntid", signature.most_threads);
    }
    return kernels;
}

// CUDA 12.0 reads PTX 8.0 and 13.0 reads 9.0. The minor numbers keep step, but 12.6 added none.
static bool driver_reads(const FatEntry &ptx) {
    int major = scenario().version / 1000, minor = scenario().version % 1000 / 10;
    minor -= major == 12 && minor >= 6;
    return 100 * ptx.major + ptx.minor <= 100 * (major - 4) + minor;
}

// 0 if the card cannot use it. Code runs only within its generation.
static unsigned merit_of(const FatEntry &entry, unsigned capability) {
    if (entry.capability > capability)
        return 0;
    if (entry.kind == KIND_CODE && entry.capability / 10 == capability / 10)
        return 1000 + entry.capability;
    return entry.kind == KIND_PTX ? entry.capability : 0;
}

CUresult read_image(const void *image, int capability, Signatures &kernels) {
    require(image && reinterpret_cast<uintptr_t>(image) % 8 == 0,
            "the image is NULL or not aligned to 8 bytes");
    const auto *header = static_cast<const FatHeader *>(image);
    require(header->magic == FAT_MAGIC, "the image is not a fat binary");
    std::string_view rest(static_cast<const char *>(image) + header->header_size, header->size);
    std::string_view best;
    for (unsigned best_merit = 0; !rest.empty();) {
        auto entry = value_at<FatEntry>(rest, 0);
        size_t size = entry.header_size + entry.size;
        require(size >= sizeof entry && size <= rest.size(), "the image is damaged");
        if (merit_of(entry, capability) > best_merit) {
            best_merit = merit_of(entry, capability);
            best = rest.substr(0, size);
        }
        rest.remove_prefix(size);
    }
    if (best.empty())
        return CUDA_ERROR_NO_BINARY_FOR_GPU;
    auto entry = value_at<FatEntry>(best, 0);
    if (entry.kind == KIND_PTX && !driver_reads(entry))
        return CUDA_ERROR_UNSUPPORTED_PTX_VERSION;
    kernels = entry.kind == KIND_PTX ? read_ptx(contents_of(best)) : read_code(contents_of(best));
    return CUDA_SUCCESS;
}

} // namespace stand_in
