// Two ranks send each other short and long messages, many at a time, and check the order and every byte.

#include <mpi.h>
#include <string.h>

#include "check.h"

enum { ROUNDS = 3, COUNT = 6, LONGEST = 30001 };
static const int sizes[COUNT] = {8, LONGEST, 0, 8192, 8193, 100};
static unsigned char out[COUNT][LONGEST], in[COUNT][LONGEST], expected[LONGEST];

int main(void) {
    int rank, len;
    MPI_Init(NULL, NULL);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    int peer = 1 - rank;
    for (int first = 0; first < ROUNDS * COUNT; first += COUNT) {
        MPI_Request requests[2 * COUNT];
        MPI_Status statuses[2 * COUNT];
        for (int at = 0; at < COUNT; at++) {
            fill(out[at], sizes[at], 2 * (first + at) + rank);
            MPI_Irecv(in[at], LONGEST, MPI_BYTE, peer, MPI_ANY_TAG, MPI_COMM_WORLD, &requests[at]);
            MPI_Isend(out[at], sizes[at], MPI_BYTE, peer, first + at, MPI_COMM_WORLD, &requests[COUNT + at]);
        }
        MPI_Waitall(2 * COUNT, requests, statuses);
        for (int at = 0; at < COUNT; at++) {
            MPI_Get_count(&statuses[at], MPI_BYTE, &len);
            fill(expected, sizes[at], 2 * (first + at) + peer);
            CHECK(statuses[at].MPI_TAG == first + at && len == sizes[at] && memcmp(in[at], expected, len) == 0);
        }
    }
    MPI_Barrier(MPI_COMM_WORLD);
    if (rank == 0) printf("passed\n");
    MPI_Finalize();
}
