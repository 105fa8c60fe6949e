#pragma once

// Where NVLink joins several nodes, a job takes a block of equal size in each domain that it uses, as Slurm's
// --segment gives them.

#include <optional>
#include <string>
#include <vector>

#include "parallel/job.h"

namespace weft::parallel {

/// The block sizes worth trying, the likeliest first: those that divide the job, fit the cluster, and divide no other
/// such size. Holds one empty value if the job simply fills the cluster's nodes in order.
std::vector<std::optional<int>> domain_blocks(const Job& job);

/// What a scheduler would be asked for: the first of those that no tensor, context or expert group straddles.
std::optional<int> usual_domain_block(const Job& job, Layout layout);

/// Whether the cluster can give the job blocks of this many GPUs.
bool can_take_blocks(const Job& job, int gpus_per_domain, const layers::Broken& broken);

/// The cluster as the job sees it, without the nodes that it leaves in each domain.
cluster::Cluster cluster_in_blocks(cluster::Cluster cluster, int gpus_per_domain);

/// The kinds of group, such as "expert", that one domain could hold and that the layout spreads over several.
std::vector<std::string> straddling_groups(const Job& job, const Layout& layout);

/// How many NVLink domains an expert group spans, if it starts at the start of one.
int expert_domains(const Job& job, const Layout& layout);

/// Whether the optional overlap of TP's collectives is on. Some frameworks have it only within an NVLink domain.
bool overlaps_tensor_traffic(const Job& job, const Layout& layout);

/// The nodes for Slurm's --segment; empty if the layout needs none, or its blocks do not divide the job.
std::optional<int> segment_nodes(const Job& job, const Layout& layout);

}  // namespace weft::parallel
