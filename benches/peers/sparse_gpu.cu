// Jacobi conjugate gradient from cuSPARSE and cuBLAS, with its scalars on the device and no convergence check.
// Arguments: a file of CSR arrays, rows, entries, iterations. Prints the median time of an iteration and |r| / |b|.

#include <cublas_v2.h>
#include <cusparse.h>

#include <algorithm>
#include <chrono>
#include <cmath>
#include <cstdio>
#include <cstdlib>
#include <vector>

#define CHECK(call) \
    if (int status = (call)) std::fprintf(stderr, "%s failed with %d\n", #call, status), std::exit(1)

enum { RZ, NEXT_RZ, PQ, ALPHA, MINUS_ALPHA, SCALARS };

__global__ void start(int rows, const int* offsets, const int* columns, const double* values, double* inverse,
                      double* x, double* r, double* p) {
    int row = blockIdx.x * blockDim.x + threadIdx.x;
    if (row >= rows) return;
    for (int k = offsets[row]; k < offsets[row + 1]; k++) {
        if (columns[k] == row) p[row] = inverse[row] = 1 / values[k];
    }
    x[row] = 0, r[row] = 1;
}

__global__ void step_length(double* scalars) {
    scalars[RZ] = scalars[NEXT_RZ];
    scalars[ALPHA] = scalars[RZ] / scalars[PQ];
    scalars[MINUS_ALPHA] = -scalars[ALPHA];
}

__global__ void precondition(int rows, const double* inverse, const double* r, double* z) {
    int row = blockIdx.x * blockDim.x + threadIdx.x;
    if (row < rows) z[row] = inverse[row] * r[row];
}

__global__ void next_direction(int rows, const double* scalars, const double* z, double* p) {
    int row = blockIdx.x * blockDim.x + threadIdx.x;
    if (row < rows) p[row] = z[row] + scalars[NEXT_RZ] / scalars[RZ] * p[row];
}

template <typename T>
T* allocate(size_t count, std::FILE* from = nullptr) {
    T* array;
    CHECK(cudaMalloc(&array, std::max<size_t>(count, 1) * sizeof(T)));
    if (from) {
        std::vector<T> host(count);
        CHECK(std::fread(host.data(), sizeof(T), count, from) != count);
        CHECK(cudaMemcpy(array, host.data(), count * sizeof(T), cudaMemcpyHostToDevice));
    }
    return array;
}

int main(int count, char** arguments) {
    CHECK(count != 5);
    std::FILE* file = std::fopen(arguments[1], "rb");
    CHECK(!file);
    int rows = std::atoi(arguments[2]), entries = std::atoi(arguments[3]), iterations = std::atoi(arguments[4]);
    int* offsets = allocate<int>(rows + 1, file);
    int* columns = allocate<int>(entries, file);
    double* values = allocate<double>(entries, file);
    double *inverse = allocate<double>(rows), *x = allocate<double>(rows), *r = allocate<double>(rows);
    double *z = allocate<double>(rows), *p = allocate<double>(rows), *q = allocate<double>(rows);
    double* scalars = allocate<double>(SCALARS);

    cublasHandle_t blas;
    cusparseHandle_t sparse;
    cusparseSpMatDescr_t matrix;
    cusparseDnVecDescr_t p_vector, q_vector;
    CHECK(cublasCreate(&blas));
    CHECK(cublasSetPointerMode(blas, CUBLAS_POINTER_MODE_DEVICE));
    CHECK(cusparseCreate(&sparse));
    CHECK(cusparseCreateCsr(&matrix, rows, rows, entries, offsets, columns, values, CUSPARSE_INDEX_32I,
                            CUSPARSE_INDEX_32I, CUSPARSE_INDEX_BASE_ZERO, CUDA_R_64F));
    CHECK(cusparseCreateDnVec(&p_vector, rows, p, CUDA_R_64F));
    CHECK(cusparseCreateDnVec(&q_vector, rows, q, CUDA_R_64F));
    const double one = 1, zero = 0;
#define PRODUCT                                                                                    \
    sparse, CUSPARSE_OPERATION_NON_TRANSPOSE, &one, matrix, p_vector, &zero, q_vector, CUDA_R_64F, \
        CUSPARSE_SPMV_ALG_DEFAULT
    size_t bytes;
    CHECK(cusparseSpMV_bufferSize(PRODUCT, &bytes));
    char* workspace = allocate<char>(bytes);
    CHECK(cusparseSpMV_preprocess(PRODUCT, workspace));

    int blocks = (rows + 255) / 256;
    std::vector<double> times;
    for (int run = 0; run < 7; run++) {
        start<<<blocks, 256>>>(rows, offsets, columns, values, inverse, x, r, p);
        CHECK(cublasDdot(blas, rows, r, 1, p, 1, scalars + NEXT_RZ));
        CHECK(cudaDeviceSynchronize());
        auto begun = std::chrono::steady_clock::now();
        for (int iteration = 0; iteration < iterations; iteration++) {
            CHECK(cusparseSpMV(PRODUCT, workspace));
            CHECK(cublasDdot(blas, rows, p, 1, q, 1, scalars + PQ));
            step_length<<<1, 1>>>(scalars);
            CHECK(cublasDaxpy(blas, rows, scalars + ALPHA, p, 1, x, 1));
            CHECK(cublasDaxpy(blas, rows, scalars + MINUS_ALPHA, q, 1, r, 1));
            precondition<<<blocks, 256>>>(rows, inverse, r, z);
            CHECK(cublasDdot(blas, rows, r, 1, z, 1, scalars + NEXT_RZ));
            next_direction<<<blocks, 256>>>(rows, scalars, z, p);
        }
        CHECK(cudaDeviceSynchronize());
        times.push_back(std::chrono::duration<double>(std::chrono::steady_clock::now() - begun).count() / iterations);
    }
    std::sort(times.begin(), times.end());

    double norm;
    CHECK(cublasSetPointerMode(blas, CUBLAS_POINTER_MODE_HOST));
    CHECK(cublasDnrm2(blas, rows, r, 1, &norm));
    std::printf("%e %e\n", times[times.size() / 2], norm / std::sqrt(rows));
}
