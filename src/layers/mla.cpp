// Multi-head latent attention: queries, keys and values come from low-rank projections (DeepSeek-V2, arXiv 2405.04434).

#include "core/unit_text.h"
#include "layers/attention.h"
#include "layers/kinds.h"

namespace weft::layers {
namespace {

class Mla final : public Attention {
 public:
  constexpr Mla() : Attention("mla") {}

  [[nodiscard]] std::vector<cluster::Field<ModelSpec>> fields() const override {
    constexpr auto kSection = &ModelSpec::latent;
    return {section_field("latent.query_rank", kSection, &LatentAttention::query_rank, kMaxWidth),
            section_field("latent.kv_rank", kSection, &LatentAttention::kv_rank, kMaxWidth),
            section_field("latent.nope_dim", kSection, &LatentAttention::nope_dim, kMaxHeads),
            section_field("latent.rope_dim", kSection, &LatentAttention::rope_dim, kMaxHeads),
            section_field("latent.value_dim", kSection, &LatentAttention::value_dim, kMaxHeads)};
  }

  void validate(const ModelSpec& model) const override {
    Attention::validate(model);
    const LatentAttention latent = model.latent.value_or(LatentAttention{});
    require_size("latent.kv_rank", latent.kv_rank, 1, kMaxWidth);
    require_size("latent.value_dim", latent.value_dim, 1, kMaxHeads);
    if (model.kv_heads != model.heads) throw InputError("with latent attention, kv_heads must equal heads");
  }

  [[nodiscard]] std::string summary(const ModelSpec& model) const override {
    const LatentAttention& latent = *model.latent;
    return fmt::format("{}, values of size {}; latent, with rank {} for keys and values{}", Attention::summary(model),
                       latent.value_dim, format_integer(latent.kv_rank),
                       latent.query_rank > 0 ? " and " + format_integer(latent.query_rank) + " for queries" : "");
  }

 private:
  Projection project(OperatorList& ops, const Heads& heads) const override {
    const LatentAttention& latent = *ops.model.latent;
    const double hidden = ops.model.hidden, query_rank = latent.query_rank, kv_rank = latent.kv_rank;
    const auto compress = [&](double rank, double uncompressed) {
      ops.local_linear({ops.own_tokens, hidden, rank + uncompressed});
      ops.norm(ops.own_tokens, rank).saved += ops.gemm_input(ops.own_tokens * rank);
    };
    if (query_rank > 0) compress(query_rank, 0);
    ops.column_linear({ops.tokens, query_rank > 0 ? query_rank : hidden, heads.query * ops.model.head_dim}).part =
        Module::MlaUpProjection;
    compress(kv_rank, latent.rope_dim);
    ops.column_linear({ops.tokens, kv_rank, heads.query * (latent.nope_dim + latent.value_dim)}).part =
        Module::MlaUpProjection;
    return {latent.value_dim, true};
  }
};

constexpr Mla kMla;

}  // namespace

const Sublayer& mla() { return kMla; }

}  // namespace weft::layers
