#pragma once

#include "core/json.h"
#include "ranks/transport.h"

// The processes that a launcher started. The first runs the command, and hands out jobs; the others do nothing else.
namespace bistable::ranks {

// Does nothing unless mpirun or srun started several.
void join();

// Ends this process's part. After a failure within a job, that ends every rank.
void leave(int status);

// Waits, on a rank other than the first, so that one that shares its failure speaks alone. Then gives what its message
// starts with.
std::string take_turn_to_fail();

// All ranks within a job. Outside one, this process is alone.
Place place();
inline bool leads() { return place().index == 0; }

// How many a job would have. Within a job, 1.
int available();

// Has the others serve `request` while this rank does its own share. A failure is no Error: nothing can follow it.
Json share_job(const Json& request, const std::function<Json()>& own_share);

// On any rank but the first, serves requests until the command ends, and returns true.
bool serve(const std::function<void(const Json& request)>& do_share);

// Every rank of a job must make these calls in the same order.
Json broadcast(const Json& value);
std::vector<std::string> collect(std::string_view bytes);
std::vector<Json> collect_json(const Json& value);
at::Tensor sum(const at::Tensor& values);
Transport& transport(at::Device device);

}  // namespace bistable::ranks
