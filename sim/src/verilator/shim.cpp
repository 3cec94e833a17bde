// The C interface to a Verilated model. The build appends `dut_ports`, which lists the design's ports.
#include <cstdlib>
#include <mutex>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "Vdut.h"
#include "verilated.h"
#include "verilated_syms.h"
#if VM_COVERAGE
#include <unistd.h>

#include "verilated_cov.h"
#endif
#if VM_TRACE_FST
#include "verilated_fst_c.h"
using Wave = VerilatedFstC;
#elif VM_TRACE
#include "verilated_vcd_c.h"
using Wave = VerilatedVcdC;
#else
struct Wave {
    void open(const char*) {}
    void dump(uint64_t) {}
    void close() {}
};
#endif

// Instances that write to one waveform share a context. Others have one each.
struct Context {
    VerilatedContext verilator;
    Wave wave;
    std::vector<Vdut*> duts;
};

// The first stream that has broken the handshake rule in this thread's present evaluation, or null.
static thread_local const char* broken_stream;
static thread_local bool was_withdrawn;

extern "C" {
// These two are called by the checkers of `toroid_emit::handshake_checks`.
void* stream_named(const char* path) {
    static std::mutex lock;
    static auto& paths = *new std::set<std::string>;
    std::lock_guard<std::mutex> guard(lock);
    return const_cast<char*>(paths.emplace(path).first->c_str());
}

void stream_broke(void* stream, uint8_t withdrawn) {
    if (broken_stream) return;
    broken_stream = static_cast<const char*>(stream);
    was_withdrawn = withdrawn;
}

Context* context_new(int seed) {
    Context* context = new Context;
    context->verilator.threads(1);
    context->verilator.randReset(seed ? 2 : 0);
    context->verilator.randSeed(seed ? seed : 1);
    context->verilator.traceEverOn(VM_TRACE);
    return context;
}

// Only once all instances exist: newer Verilators connect them all at the first call of `trace`, and none later.
void context_open_wave(Context* context, const char* path) {
#if VM_TRACE
    for (Vdut* dut : context->duts) dut->trace(&context->wave, 99);
    context->wave.set_time_unit("1ps");
    context->wave.set_time_resolution("1ps");
#endif
    context->wave.open(path);
}

void context_record(Context* context, uint64_t time_ps) { context->wave.dump(time_ps); }

void context_close_wave(Context* context) { context->wave.close(); }

void context_free(Context* context) {
    Verilated::threadContextp(&context->verilator);
    delete context;
}

Vdut* dut_new(Context* context, const char* name) {
    Verilated::threadContextp(&context->verilator);
    Vdut* dut = new Vdut(&context->verilator, name);
    context->duts.push_back(dut);
    return dut;
}

// Returns the path of a checker that has found its stream at fault, or null.
const char* dut_eval(Vdut* dut) {
    dut->eval();
    return std::exchange(broken_stream, nullptr);
}

bool stream_was_withdrawn() { return was_withdrawn; }

// A signal of visible.vlt and its size, or null. The scope starts with the top module's name.
void* dut_signal(Vdut* dut, const char* scope, const char* name, uint32_t* bytes) {
    const VerilatedScope* found = dut->contextp()->scopeFind((std::string(dut->name()) + "." + scope).c_str());
    const VerilatedVar* signal = found ? found->varFind(name) : nullptr;
    if (!signal) return nullptr;
    *bytes = signal->entSize();
    return signal->datap();
}

void dut_free(Vdut* dut) {
    Verilated::threadContextp(dut->contextp());
#if VM_COVERAGE
    std::string path = std::getenv("TOROID_COVERAGE") + std::string("/XXXXXX");
    close(mkstemp(path.data()));
    dut->contextp()->coveragep()->write(path);
    // It has the counts of every instance in the context, which must not be read again.
    dut->contextp()->coveragep()->clear();
#endif
    delete dut;
}
}
