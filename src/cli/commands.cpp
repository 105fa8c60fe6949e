#include "cli/console.h"
#include "cli/help/help.h"
#include "core/enum_names.h"
#include "core/io/json.h"

namespace weft::cli {
namespace {

constexpr EnumNames<std::size_t, 3> kManualNames{"manual", {"man", "bash", "zsh"}};
constexpr std::array kManualWriters{man_page, bash_completion, zsh_completion};

ExitStatus print_manual(const api::Arguments& arguments) {
  const std::size_t kind = arguments.operands().empty() ? 0 : kManualNames.parse(arguments.operands().front());
  const std::string text = kManualWriters.at(kind)(all_commands());
  print(arguments.has("--json") ? dump_json({{"kind", kManualNames.name(kind)}, {"text", text}}) : text);
  return ExitStatus::Done;
}

Command manual_command() {
  return {.name = "manual",
          .summary = "Print the man page, or the completion script for a shell",
          .operands = "[man|bash|zsh]",
          .examples = {"weft manual | man -l -", "source <(weft manual bash)"},
          .run = print_manual,
          .operand_choices = kManualNames.all()};
}

}  // namespace

// Each is defined in one of the *_command.cpp and *_commands.cpp files.
Command bench_command();
Command tune_command();
Command check_command();
Command report_command();
Command compare_command();
Command profile_command();
Command calibrate_command();
Command predict_command();
Command simulate_command();
Command plan_command();
Command explore_command();
Command rehearse_command();
Command validate_command();
Command refit_command();
Command show_command();

std::vector<Command> all_commands() {
  std::vector commands{bench_command(),    tune_command(),    check_command(),     report_command(),
                       compare_command(),  profile_command(), calibrate_command(), predict_command(),
                       simulate_command(), plan_command(),    explore_command(),   rehearse_command(),
                       validate_command(), refit_command(),   show_command(),      manual_command()};
  for (Command& command : commands) command.flags.push_back({"--json", "", "Print one JSON document"});
  return commands;
}

}  // namespace weft::cli
