// out[i] = operation(in[i]) over any layout: the traversal under every elementwise kernel.
//
// A block owns THREADS * UNROLL consecutive vectors of WIDTH elements. A thread owns UNROLL of
// them, THREADS apart, and loads them all before it computes. `in` may be `out` itself.
//
// The host chooses WIDTH > 1 only if both arrays are contiguous along the first axis and, where
// there are more axes, every row is a whole number of vectors. Alignment is found here, at run
// time, so one compiled kernel serves every address.
#pragma once

#include "axes.cuh"
#include "memory.cuh"

struct Pointers {
    const char* in;
    char* out;
};

// All that changes from call to call. As a base class, an operation without members takes no room.
template <class Operation>
struct Arrays : Pointers, Operation {};

template <class In, class Out, class Index, int RANK, int WIDTH, int THREADS, int UNROLL,
          bool IN_LISTED, bool OUT_LISTED>
struct Traversal {
    static_assert(WIDTH * sizeof(In) <= WORD_BYTES && WIDTH * sizeof(Out) <= WORD_BYTES);
    static_assert(WIDTH == 1 || !(IN_LISTED || OUT_LISTED), "a table says nothing of alignment");
    static_assert(THREADS * sizeof(Out) >= LINE_BYTES, "one pass must cover the head");

    Axes<Index, RANK> axes;
    Strides<RANK> in_strides, out_strides;

    static constexpr int BLOCK_THREADS = THREADS;
    static constexpr bool FLAT = RANK == 1 && WIDTH > 1;

    template <class Operation>
    __device__ void run(const Arrays<Operation>& arrays) const {
        const char *in = arrays.in, *out = arrays.out;
        const Index size = axes.size;
        const Index first = Index(blockIdx.x) * (THREADS * UNROLL * WIDTH);
        // A flat body starts on a cache line of the output, so that warps write whole sectors.
        const Index head = FLAT ? min(Index(bytes_until<LINE_BYTES>(out) / sizeof(Out)), size) : 0;

        if (WIDTH == 1 || (misalignment<WIDTH * sizeof(In)>(in + head * sizeof(In)) == 0 &&
                           misalignment<WIDTH * sizeof(Out)>(out + head * sizeof(Out)) == 0)) {
            const Index body_end = size - (size - head) % WIDTH;
            apply<WIDTH, UNROLL>(arrays, head + first, body_end);
            if (FLAT && blockIdx.x == 0) {
                apply<1, 1>(arrays, 0, head);
                apply<1, 1>(arrays, body_end, size);
            }
        } else {
            apply<1, UNROLL * WIDTH>(arrays, first, size);
        }
    }

private:
    template <class T, bool LISTED, class Byte>
    __device__ Byte* address(Byte* array, Index index, const Strides<RANK>& strides) const {
        return FLAT ? array + i64(index) * i64(sizeof(T))
                    : axes.template address<LISTED>(array, index, strides);
    }

    // THREADS * COUNT vectors of N elements from `begin`, stopping at `end`.
    template <int N, int COUNT, class Operation>
    __device__ void apply(const Arrays<Operation>& arrays, Index begin, Index end) const {
        begin += threadIdx.x * N;
        Vector<In, N> values[COUNT];
#pragma unroll
        for (int i = 0; i < COUNT; ++i) {
            const Index index = begin + i * THREADS * N;
            if (index < end)
                values[i] =
                    load<Vector<In, N>>(address<In, IN_LISTED>(arrays.in, index, in_strides));
        }
#pragma unroll
        for (int i = 0; i < COUNT; ++i) {
            const Index index = begin + i * THREADS * N;
            if (index >= end) break;
            Vector<Out, N> results;
#pragma unroll
            for (int j = 0; j < N; ++j) results.at[j] = arrays.template apply<Out>(values[i].at[j]);
            store(address<Out, OUT_LISTED>(arrays.out, index, out_strides), results);
        }
    }
};

template <class AnyTraversal, class Operation>
struct Elementwise {
    Arrays<Operation> arrays;
    AnyTraversal traversal;
};

template <class AnyTraversal, class Operation>
__global__ void __launch_bounds__(AnyTraversal::BLOCK_THREADS)
    elementwise(const Elementwise<AnyTraversal, Operation> job) {
    job.traversal.run(job.arrays);
}
