// C = alpha * A * B + beta * C for a batch of matrices of up to 32 x 32.
//
// A block owns ITEMS consecutive matrices of the batch, and works in three phases:
//   1. copy their A and B, and C unless beta is zero, to shared memory (staging.cuh);
//   2. each thread sums one tile of one product at a time, in registers (gemm_tiles.cuh), and puts
//   the
//      scaled and rounded tile in the shared C;
//   3. copy C back.
// Global memory is touched only by the copies, in whole words wherever the layout allows. Several
// blocks are resident at once, so that some copy while others compute.
//
// A block reads all of its items before it writes any, so C may be the very same array as A or B.
// C's lines are its rows: the host transposes a product whose result is column-major.
// gpu_sip/_ops/gemm/policy.py chooses every template argument.

#include "gemm_tiles.cuh"
#include "staging.cuh"

// A or B. Its outer axis is the one that it shares with C: A's rows, B's columns.
template <class Stage_, bool LINES_ALONG_DEPTH, bool CONJUGATE_>
struct Factor {
    using Stage = Stage_;
    using Element = typename Stage::Element;
    static constexpr bool CONJUGATE = CONJUGATE_;

    // A thread's elements for STEPS steps of depth from `step`. Past the end of the outer axis they
    // are repeats, whose sums are dropped; past the end of the depth they are zero.
    template <int STEPS, class Outer, class Depth>
    __device__ static void read(Element (&values)[STEPS][Outer::COUNT], const Stage& stage,
                                int item, Outer outer, Depth depth, int step) {
        constexpr int DEEP = LINES_ALONG_DEPTH ? gcd(Stage::VECTOR, STEPS) : 1;
        constexpr int ACROSS = LINES_ALONG_DEPTH ? 1 : gcd(Stage::VECTOR, Outer::CHUNK);
        using Piece = Vector<Element, DEEP * ACROSS>;
#pragma unroll
        for (int s = 0; s < STEPS; s += DEEP) {
#pragma unroll
            for (int i = 0; i < Outer::COUNT; i += ACROSS) {
                const int at = outer.clamped(i), k = depth[step + s];
                const char* address =
                    LINES_ALONG_DEPTH ? stage.address(item, at, k) : stage.address(item, k, at);
                const bool inside =
                    Depth::COUNT * Depth::HANDS == Depth::EXTENT || depth.inside(step + s);
                const Piece piece = inside ? load<Piece>(address) : Piece{};
#pragma unroll
                for (int v = 0; v < DEEP * ACROSS; ++v)
                    values[s + v % DEEP][i + v % ACROSS] = piece.at[v];
            }
        }
    }
};

// RESIDENT is the blocks per multiprocessor that the register allocator must leave room for.
template <class A, class B, class C, bool READS_C, class Tiling, int ITEMS, int THREADS,
          int RESIDENT, class Index, int RANK>
struct SmallGemm {
    static_assert(THREADS % 32 == 0, "tensor cores need whole warps");

    char *a, *b, *c;
    Scalar alpha, beta;
    Axes<Index, RANK> batch;
    MatrixStrides<RANK> a_strides, b_strides, c_strides;

    static constexpr int BLOCK_THREADS = THREADS, RESIDENT_BLOCKS = RESIDENT;

    __device__ void run(char* shared_memory) const {
        const Index first = Index(blockIdx.x) * ITEMS;
        const Run<Index, RANK> run{batch, first, u32(min(Index(batch.size) - first, Index(ITEMS)))};
        const typename A::Stage a_stage(a, first, shared_memory);
        const typename B::Stage b_stage(b, first, shared_memory);
        const C c_stage(c, first, shared_memory);

        a_stage.template start_loading<ITEMS, THREADS>(run, a_strides);
        b_stage.template start_loading<ITEMS, THREADS>(run, b_strides);
        if constexpr (READS_C) c_stage.template start_loading<ITEMS, THREADS>(run, c_strides);
        const Sum alpha_value = round_to<Sum>(alpha), beta_value = round_to<Sum>(beta);
        finish_copies_to_shared();

#pragma unroll 1
        for (u32 tile = threadIdx.x; tile < run.count * Tiling::THREADS; tile += THREADS) {
            const int item = tile / Tiling::THREADS;
            const Tiling tiling(tile % Tiling::THREADS);
            Sums sums = {};
            multiply(sums, a_stage, b_stage, item, tiling);
            finish(sums, alpha_value, beta_value, c_stage, item, tiling);
            if (ITEMS * Tiling::THREADS <= THREADS) break;
        }

        __syncthreads();
        c_stage.template write_back<ITEMS, THREADS>(run, c_strides);
    }

private:
    using Rows = typename Tiling::Rows;
    using Columns = typename Tiling::Columns;
    using Depth = typename Tiling::Depth;
    using SumColumns = typename Tiling::SumColumns;
    using In = typename A::Element;
    using Out = typename C::Element;
    using Sum = Wide<In>;
    using Sums = Sum[Rows::COUNT][SumColumns::COUNT];

    __device__ static void multiply(Sums& sums, const typename A::Stage& a_stage,
                                    const typename B::Stage& b_stage, int item,
                                    const Tiling& tiling) {
        constexpr int STEPS = gcd(Depth::CHUNK, WORD_BYTES / sizeof(In));
        // Long multiply-add loops stay rolled at about 512 instructions, for the instruction cache.
        constexpr int UNROLL = Depth::HANDS > 1
                                   ? Depth::COUNT
                                   : larger(1, 128 / (STEPS * Rows::COUNT * Columns::COUNT));
#pragma unroll UNROLL
        for (int step = 0; step < Depth::COUNT; step += STEPS) {
            In a_values[STEPS][Rows::COUNT], b_values[STEPS][Columns::COUNT];
            A::read(a_values, a_stage, item, tiling.rows, tiling.depth, step);
            B::read(b_values, b_stage, item, tiling.columns, tiling.depth, step);
#pragma unroll
            for (int s = 0; s < STEPS; ++s)
                Tiling::template accumulate<A::CONJUGATE, B::CONJUGATE>(sums, a_values[s],
                                                                        b_values[s]);
        }
    }

    // Everything between the sums and the one rounding.
    __device__ static void finish(Sums& sums, Sum alpha, Sum beta, const C& c_stage, int item,
                                  const Tiling& tiling) {
        if (!equals(alpha, 1)) {
#pragma unroll
            for (int i = 0; i < Rows::COUNT; ++i) {
#pragma unroll
                for (int j = 0; j < SumColumns::COUNT; ++j) sums[i][j] = alpha * sums[i][j];
            }
        }

        constexpr int WIDTH = gcd(C::VECTOR, SumColumns::CHUNK);
        using Piece = Vector<Out, WIDTH>;
#pragma unroll
        for (int i = 0; i < Rows::COUNT; ++i) {
#pragma unroll
            for (int j = 0; j < SumColumns::COUNT; j += WIDTH) {
                if (!tiling.rows.inside(i) || !tiling.sum_columns.inside(j)) continue;
                char* address = c_stage.address(item, tiling.rows[i], tiling.sum_columns[j]);
                Piece piece;
                if constexpr (READS_C) piece = load<Piece>(address);
#pragma unroll
                for (int v = 0; v < WIDTH; ++v) {
                    Sum result = sums[i][j + v];
                    if constexpr (READS_C) result = result + scaled(beta, widen(piece.at[v]));
                    piece.at[v] = round_to<Out>(result);
                }
                store(address, piece);
            }
        }
    }
};

template <class Gemm>
__global__ void __launch_bounds__(Gemm::BLOCK_THREADS, Gemm::RESIDENT_BLOCKS)
    small_gemm(const Gemm gemm) {
    extern __shared__ __align__(LINE_BYTES) uint4 shared_words[];
    gemm.run(reinterpret_cast<char*>(shared_words));
}
