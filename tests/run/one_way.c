// Rank 0 sends one long message, and nothing else happens meanwhile.

#include <mpi.h>
#include <string.h>

#include "check.h"

int main(void) {
    static unsigned char expected[400000], found[sizeof expected];
    int rank;
    MPI_Init(NULL, NULL);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    fill(expected, sizeof expected, 1);
    if (rank == 0) {
        MPI_Send(expected, sizeof expected, MPI_BYTE, 1, 0, MPI_COMM_WORLD);
    } else {
        MPI_Recv(found, sizeof found, MPI_BYTE, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
        CHECK(memcmp(found, expected, sizeof found) == 0);
    }
    MPI_Finalize();
}
