/* Handle state lives in C, off Python's clock. library.py appends one stub per routine. */

/* Mirrors call.Handle. */
typedef struct {
    long long stream;
    int pointer_mode;
    int math_mode;
    int device;
    int alive;
} Handle;

enum { NOT_INITIALIZED = 1, INVALID_VALUE = 7 };

int (*vgpu_dispatch)(int routine, void *handle, long long *arguments);

#define CHECK(handle) if (!handle || !handle->alive) return NOT_INITIALIZED
#define SKIP_IF_ASKED if (vgpu_switches->skip) { vgpu_switches->skipped_cublas_calls++; return 0; }

int cublasCreate_v2(Handle **handle) {
    return vgpu_dispatch(-1, handle, 0);
}

int cublasDestroy_v2(Handle *handle) {
    CHECK(handle);
    handle->alive = 0;
    return 0;
}

int cublasGetVersion_v2(Handle *handle, int *version) {
    *version = CUDA_MAJOR * 10000;
    return 0;
}

int cublasGetProperty(int property, int *value) {
    *value = property == 0 ? CUDA_MAJOR : 0;
    return 0;
}

int cublasSetStream_v2(Handle *handle, long long stream) {
    CHECK(handle);
    handle->stream = stream;
    return 0;
}

int cublasGetStream_v2(Handle *handle, long long *stream) {
    CHECK(handle);
    *stream = handle->stream;
    return 0;
}

int cublasSetPointerMode_v2(Handle *handle, int mode) {
    CHECK(handle);
    if (mode != 0 && mode != 1) return INVALID_VALUE;
    handle->pointer_mode = mode;
    return 0;
}

int cublasGetPointerMode_v2(Handle *handle, int *mode) {
    CHECK(handle);
    *mode = handle->pointer_mode;
    return 0;
}

int cublasSetMathMode(Handle *handle, int mode) {
    CHECK(handle);
    if (mode < 0 || (mode & ~16) > 4) return INVALID_VALUE;
    handle->math_mode = mode;
    return 0;
}

int cublasGetMathMode(Handle *handle, int *mode) {
    CHECK(handle);
    *mode = handle->math_mode;
    return 0;
}

int cublasSetWorkspace_v2(Handle *handle, long long workspace, long long size) {
    CHECK(handle);
    return workspace % 256 ? INVALID_VALUE : 0;
}

const char *cublasGetStatusName(int status) {
    switch (status) {
    case 0: return "CUBLAS_STATUS_SUCCESS";
    case NOT_INITIALIZED: return "CUBLAS_STATUS_NOT_INITIALIZED";
    case INVALID_VALUE: return "CUBLAS_STATUS_INVALID_VALUE";
    case 15: return "CUBLAS_STATUS_NOT_SUPPORTED";
    default: return "CUBLAS_STATUS_EXECUTION_FAILED";
    }
}

const char *cublasGetStatusString(int status) {
    return "reported by the virtual GPU";
}
