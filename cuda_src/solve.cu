// X with A X = B, for a batch of N x N matrices and N x R right-hand sides, both up to 32.
//
// A block owns ITEMS consecutive systems. It copies their A and B to shared memory (staging.cuh),
// eliminates (solvers.cuh), and copies X back. It reads all of its items before it writes any, so X
// may be the very same array as A or B.
//
// gpu_sip/_ops/solve/policy.py chooses every template argument.

#include "solvers.cuh"
#include "staging.cuh"

// A staged matrix, by row and column.
template <class Stage_, bool ROW_MAJOR>
struct Matrix {
    using Stage = Stage_;
    using T = typename Stage::Element;

    char* start;

    template <int COUNT>
    __device__ void read(int row, int first, T (&values)[COUNT]) const {
#pragma unroll
        for (int j = 0; j < COUNT; j += WIDTH<COUNT>) {
            const auto piece = *at<Vector<T, WIDTH<COUNT>>>(row, first + j);
#pragma unroll
            for (int v = 0; v < WIDTH<COUNT>; ++v) values[j + v] = piece.at[v];
        }
    }

    template <int COUNT>
    __device__ void write(int row, int first, const T (&values)[COUNT]) const {
#pragma unroll
        for (int j = 0; j < COUNT; j += WIDTH<COUNT>) {
            Vector<T, WIDTH<COUNT>> piece;
#pragma unroll
            for (int v = 0; v < WIDTH<COUNT>; ++v) piece.at[v] = values[j + v];
            *at<decltype(piece)>(row, first + j) = piece;
        }
    }

    // A row of the Hermitian matrix of which only the lower triangle counts.
    template <int N>
    __device__ void read_hermitian(int row, T (&values)[N]) const {
        read(row, 0, values);
#pragma unroll
        for (int j = 1; j < N; ++j)
            if (j > row) values[j] = conjugate_if<true>(*at<T>(j, row));
    }

private:
    template <int COUNT>
    static constexpr int WIDTH = ROW_MAJOR ? gcd(Stage::VECTOR, COUNT) : 1;

    template <class Piece>
    __device__ Piece* at(int row, int column) const {
        return reinterpret_cast<Piece*>(
            start + (ROW_MAJOR ? Stage::offset(row, column) : Stage::offset(column, row)));
    }
};

// WORK_START and WORK_PITCH place each item's work area in shared memory, in bytes.
template <class A, class B, class X, class Solver, int WORK_START, int WORK_PITCH, int ITEMS,
          class Index, int RANK>
struct Solve {
    static constexpr int THREADS = ITEMS * Solver::THREADS;
    static_assert(THREADS % 32 == 0);

    char *a, *b, *x;
    Axes<Index, RANK> batch;
    MatrixStrides<RANK> a_strides, b_strides, x_strides;

    __device__ void run(char* shared_memory) const {
        const Index first = Index(blockIdx.x) * ITEMS;
        const Run<Index, RANK> run{batch, first, u32(min(Index(batch.size) - first, Index(ITEMS)))};
        const typename A::Stage a_stage(a, first, shared_memory);
        const typename B::Stage b_stage(b, first, shared_memory);
        const typename X::Stage x_stage(x, first, shared_memory);
        a_stage.template start_loading<ITEMS, THREADS>(run, a_strides);
        b_stage.template start_loading<ITEMS, THREADS>(run, b_strides);
        finish_copies_to_shared();

        // Spare threads of the last block solve its last system again, so that warps stay whole.
        const u32 item = threadIdx.x / Solver::THREADS, source = min(item, run.count - 1);
        Solver::solve(A{a_stage.matrix(source)}, B{b_stage.matrix(source)}, X{x_stage.matrix(item)},
                      shared_memory + WORK_START + item * WORK_PITCH);

        __syncthreads();
        x_stage.template write_back<ITEMS, THREADS>(run, x_strides);
    }
};

// The compiler defines MIN_BLOCKS (gpu_sip/_cuda/compiler.py).
template <class AnySolve>
__global__ void __launch_bounds__(AnySolve::THREADS, MIN_BLOCKS) solve(const AnySolve job) {
    extern __shared__ __align__(LINE_BYTES) uint4 shared_words[];
    job.run(reinterpret_cast<char*>(shared_words));
}
