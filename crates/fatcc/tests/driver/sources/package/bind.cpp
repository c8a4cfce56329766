#include <nanobind/nanobind.h>
void run();
NB_MODULE(demo, m) { m.def("run", run); }
