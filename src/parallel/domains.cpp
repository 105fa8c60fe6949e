#include "parallel/domains.h"

#include <algorithm>
#include <array>
#include <utility>

#include "parallel/placement.h"

namespace weft::parallel {
namespace {

bool domains_span_nodes(const cluster::Cluster& cluster) { return cluster.domain_size() > cluster.gpus_per_node; }

/// Named switches and faults belong to particular nodes, which leaving others out would renumber.
bool names_its_parts(const cluster::Cluster& cluster) {
  return !cluster.fabric.leaves.empty() || !cluster.faults.empty();
}

int gpus_of_whole_nodes(const Job& job) {
  const int per_node = job.cluster.gpus_per_node;
  return (job.gpus + per_node - 1) / per_node * per_node;
}

/// A preset, and a file that the job outgrows, have as many domains as the job needs.
bool has_room_for_blocks(const Job& job, int block) {
  const cluster::Cluster& cluster = job.cluster;
  const int installed = cluster.installed_nodes * cluster.gpus_per_node, domain = cluster.domain_size();
  const int blocks = installed / domain * (domain / block) + installed % domain / block;
  return installed < job.gpus || block == domain || blocks >= (job.gpus + block - 1) / block;
}

bool straddles(const RankGrid& ranks, layers::Peers peers, int block) {
  for (int stage = 0; stage < ranks.pp; ++stage) {
    for (const std::vector<network::GpuIndex>& gpus : list_groups(groups_of(ranks, peers, stage))) {
      if (gpus.front() / block != gpus.back() / block) return true;
    }
  }
  return false;
}

}  // namespace

std::vector<std::optional<int>> domain_blocks(const Job& job) {
  const cluster::Cluster& cluster = job.cluster;
  if (!domains_span_nodes(cluster) || names_its_parts(cluster) || job.gpus <= cluster.gpus_per_node)
    return {std::nullopt};
  const int domain = cluster.domain_size(), gpus = gpus_of_whole_nodes(job);
  std::vector<std::optional<int>> blocks;
  for (int block = domain; block > 0; block -= cluster.gpus_per_node) {
    const auto holds_it = [&](std::optional<int> larger) { return *larger % block == 0; };
    if (gpus % block == 0 && has_room_for_blocks(job, block) && std::ranges::none_of(blocks, holds_it))
      blocks.emplace_back(block);
  }
  // A count such as 19 nodes has no useful divisor, and is better off with whole domains and a remainder.
  if (blocks.empty() || (gpus > domain && 2 * *blocks.front() <= domain)) blocks.emplace_back(domain);
  return blocks;
}

std::optional<int> usual_domain_block(const Job& job, Layout layout) {
  const std::vector<std::optional<int>> blocks = domain_blocks(job);
  if (blocks.size() == 1) return blocks.front();
  return std::ranges::min(blocks, {}, [&](std::optional<int> block) {
    layout.gpus_per_domain = block;
    return straddling_groups(job, layout).size();
  });
}

bool can_take_blocks(const Job& job, int gpus_per_domain, const layers::Broken& broken) {
  const cluster::Cluster& cluster = job.cluster;
  const int domain = cluster.domain_size();
  if (gpus_per_domain == domain) return true;
  if (!domains_span_nodes(cluster))
    return broken("the NVLink domains of {} do not span nodes; leave --gpus-per-domain out", cluster.name);
  if (gpus_per_domain < 1 || gpus_per_domain > domain || gpus_per_domain % cluster.gpus_per_node != 0) {
    return broken("the GPUs per domain ({}) must be whole nodes of {}, and at most a domain's {}", gpus_per_domain,
                  cluster.gpus_per_node, domain);
  }
  if (names_its_parts(cluster)) {
    return broken("{} names switches or faults, so a job fills its nodes in order; leave --gpus-per-domain out",
                  cluster.name);
  }
  return has_room_for_blocks(job, gpus_per_domain) ||
         broken("{} has too few domains for {} GPUs in blocks of {}", cluster.name, job.gpus, gpus_per_domain);
}

cluster::Cluster cluster_in_blocks(cluster::Cluster cluster, int gpus_per_domain) {
  const int domain_nodes = cluster.domain_size() / cluster.gpus_per_node;
  const int block_nodes = gpus_per_domain / cluster.gpus_per_node;
  if (!domains_span_nodes(cluster) || block_nodes == domain_nodes) return cluster;
  // The nodes that are left may run other jobs, so the job keeps only its share of the uplinks.
  for (std::optional<int>* nodes : {&cluster.fabric.nodes_per_leaf, &cluster.fabric.nodes_per_pod}) {
    if (!*nodes || **nodes % domain_nodes != 0) break;
    **nodes = **nodes / domain_nodes * block_nodes;
  }
  cluster.nvlink_domain = gpus_per_domain;
  return cluster;
}

std::vector<std::string> straddling_groups(const Job& job, const Layout& layout) {
  const int domain = job.cluster.domain_size();
  std::vector<std::string> kinds;
  if (!domains_span_nodes(job.cluster) || layout.gpus() != job.gpus) return kinds;
  struct Group {
    const char* name;
    layers::Peers peers;
    int extent;
  };
  const RankGrid ranks = layout.unsharded_grid();
  const int experts = layout.ep * layout.expert_tensor_ranks();
  const bool has_experts = layout.ep > 1 && layout.tp * layout.replicas() % experts == 0;
  for (const auto& [name, peers, extent] :
       std::array{Group{"tensor", layers::Peers::Tensor, layout.tp},
                  Group{"context", layers::Peers::Context, layout.cp > 1 ? layout.tp * layout.cp : 1},
                  Group{"expert", layers::Peers::Expert, has_experts ? experts : 1}}) {
    if (extent > 1 && extent <= domain && straddles(ranks, peers, layout.gpus_per_domain.value_or(domain)))
      kinds.emplace_back(name);
  }
  return kinds;
}

int expert_domains(const Job& job, const Layout& layout) {
  const int block = layout.gpus_per_domain.value_or(job.cluster.domain_size());
  return std::min(layout.ep, (layout.ep * layout.expert_tensor_ranks() + block - 1) / block);
}

bool overlaps_tensor_traffic(const Job& job, const Layout& layout) {
  const int block = layout.gpus_per_domain.value_or(job.cluster.domain_size());
  const bool spans_domains = job.gpus > block && block % layout.tp != 0;
  return layout.overlap &&
         !(spans_domains && job.framework.runs.restrictions.contains(Restriction::TpOverlapNeedsOneDomain));
}

std::optional<int> segment_nodes(const Job& job, const Layout& layout) {
  const std::optional<int> block = layout.gpus_per_domain;
  if (!block || !domains_span_nodes(job.cluster) || gpus_of_whole_nodes(job) % *block != 0) return std::nullopt;
  return *block / job.cluster.gpus_per_node;
}

}  // namespace weft::parallel
