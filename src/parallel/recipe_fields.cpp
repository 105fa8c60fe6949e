#include "parallel/recipe_fields.h"

#include <fmt/core.h>

#include "cluster/fields.h"
#include "parallel/layout_fields.h"

namespace weft::parallel {
namespace {

constexpr int kMaxMtpLayers = 16;
constexpr int kMaxLoraRank = 1 << 14;
constexpr double kMaxLoadFactor = 64;

template <typename Value>
RecipeField recipe_field(std::optional<Value> Recipe::* member, const cluster::ValueKind<Value>& kind,
                         RecipeField field) {
  using Type = RecipeField::Type;
  if (std::is_same_v<Value, int>) field.type = Type::Count;
  if (std::is_same_v<Value, double>) field.type = Type::Number;
  if (std::is_same_v<Value, bool>) field.type = Type::Switch;
  field.set = [=](Recipe& recipe, const std::string& text) { recipe.*member = kind.parse(text); };
  field.value = [=](const Recipe& recipe) -> RecipeValue {
    const std::optional<Value>& value = recipe.*member;
    if (!value) return std::nullopt;
    if constexpr (std::is_arithmetic_v<Value>) {
      return *value;
    } else {
      return kind.format(*value);
    }
  };
  return field;
}

template <typename Enum, std::size_t Count>
RecipeField recipe_field(std::optional<Enum> Recipe::* member, const EnumNames<Enum, Count>& names, RecipeField field) {
  field.names = names.all();
  field.help += ": " + join_words(field.names, "or");
  field.value_name = "NAME";
  return recipe_field(member, cluster::kinds::choice(names), std::move(field));
}

std::vector<RecipeField> make_recipe_fields() {
  using namespace cluster::kinds;
  using R = Recipe;
  const auto on = yes_or_no();
  const std::string own = "the framework's own";
  const cluster::ValueKind<StageString> stages{parse_stage_string, [](const StageString& each) { return each.text; }};
  return {
      recipe_field(&R::fp8_recipe, layers::kScalingNames, {"fp8_recipe", "How FP8 is scaled", own}),
      recipe_field(&R::fp8_param_gather, on,
                   {"fp8_param_gather", "Keep and gather the weights in FP8", "on in Megatron, with ZeRO"}),
      recipe_field(&R::fp8_attention, on, {"fp8_attention", "Run attention in FP8 too", "off"}),
      recipe_field(&R::fp8_output_layer, on, {"fp8_output_layer", "Quantize the output layer too", "off"}),
      recipe_field(&R::fp8_experts_only, on, {"fp8_experts_only", "Quantize only the routed experts", "off"}),
      recipe_field(&R::grad_dtype, kGradientTypeNames, {"grad_dtype", "How gradients are summed and sent", own}),
      recipe_field(&R::bf16_adam_moments, on, {"bf16_adam_moments", "Keep Adam's moments in BF16", "off"}),
      recipe_field(&R::optimizer, kOptimizerNames, {"optimizer", "The optimizer", "adam"}),
      recipe_field(&R::routing, kExpertRoutingNames, {"routing", "How tokens spread over the experts", "balanced"}),
      recipe_field(&R::imbalance, number(1, kMaxLoadFactor),
                   {"imbalance", "Tokens on an expert group's busiest rank, over the mean",
                    fmt::format("{:g} with learned routing", kLearnedImbalance), "FACTOR"}),
      recipe_field(
          &R::capacity_factor, number(1 / kMaxLoadFactor, kMaxLoadFactor),
          {"capacity_factor", "Pad or cut each expert's tokens to this many times the mean", "none", "FACTOR"}),
      recipe_field(&R::mtp_layers, whole(0, kMaxMtpLayers), {"mtp_layers", "Multi-token prediction layers", "0", "N"}),
      recipe_field(&R::lora_rank, whole(0, kMaxLoraRank),
                   {"lora_rank", "Freeze the model, and train LoRA adapters of this rank", "none", "N"}),
      recipe_field(&R::lora_targets, layers::kLoraTargetNames, {"lora_targets", "What gets adapters", "all"}),
      recipe_field(&R::qlora, on, {"qlora", "Store the frozen layers in 4 bits", "off"}),
      recipe_field(&R::document_length, whole(1, layers::kMaxSeq),
                   {"document_length", "Tokens in each of the documents that are packed into a sequence",
                    "the whole sequence", "N"}),
      recipe_field(&R::pipeline_layout, stages,
                   {"pipeline_layout", "Megatron's string of stages, such as 'Et*3|(t*4|)*2t*3L'", "none", "TEXT"}),
      recipe_field(&R::drain_every, whole(1, kMaxGlobalBatch),
                   {"drain_every", "Micro-batches after which the pipeline empties", "those of a step", "N"}),
      recipe_field(&R::compile, on, {"compile", "Put the layers through torch.compile", own}),
      recipe_field(&R::grouped_gemm, on, {"grouped_gemm", "Run a rank's experts as one grouped GEMM", own}),
      recipe_field(&R::cudnn_attention, on,
                   {"cudnn_attention", "Use cuDNN's attention or FlashAttention-3, not a portable kernel", own}),
      recipe_field(&R::tp_overlap, on,
                   {"tp_overlap", "Let --overlap split TP's collectives into the GEMMs (async TP)", "on"}),
  };
}

}  // namespace

std::string RecipeField::flag(bool on) const { return flag_of_key(key, on); }

std::span<const RecipeField> recipe_fields() {
  static const std::vector<RecipeField> fields = make_recipe_fields();
  return fields;
}

std::vector<std::string> recipe_as_flags(const Recipe& recipe) {
  std::vector<std::string> flags;
  for (const RecipeField& field : recipe_fields()) {
    const RecipeValue value = field.value(recipe);
    if (!value) continue;
    if (const bool* on = std::get_if<bool>(&*value)) {
      flags.push_back(field.flag(*on));
    } else {
      flags.push_back(field.flag() + " " +
                      shell_word(std::visit([](const auto& each) { return fmt::format("{}", each); }, *value)));
    }
  }
  return flags;
}

}  // namespace weft::parallel
