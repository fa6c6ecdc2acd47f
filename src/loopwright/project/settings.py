"""The settings that every use of a project's checks takes from its config."""

from msgspec.structs import replace

from loopwright.core.settings import Settings
from loopwright.project.config import Config


def settings_from(config: Config) -> Settings:
    """Return what decides how the checks run. A run adds its agents and its sandbox."""
    return Settings(
        timeout=config.timeout or Settings().timeout,
        copy=config.copy,
        pass_env=config.pass_env,
        known_failures=config.known_failures,
        services=config.services,
        env=config.env,
        agent_options=(*config.own_agent_options, *config.repos_agent_options),
    )


def commands_to_approve(config: Config) -> list[str]:
    """Return the repository's own services and variables, as a person is shown them."""
    services = (one for one in config.services if config.is_the_repos(f"services.{one.name}"))
    variables = (pair for pair in config.env if config.is_the_repos(f"env.{pair[0]}"))
    return [*map(str, services), *(f"with {name}={value}" for name, value in variables)]


def options_to_approve(config: Config) -> list[str]:
    """Return the repository's own options for agents, as a person is shown them."""
    return [str(one) for one in config.repos_agent_options if one not in config.own_agent_options]


def without_the_repos(config: Config) -> Config:
    """Return the config with only the services, variables and options of the user's own file."""
    services = (one for one in config.services if not config.is_the_repos(f"services.{one.name}"))
    variables = (pair for pair in config.env if not config.is_the_repos(f"env.{pair[0]}"))
    return replace(config, services=tuple(services), env=tuple(variables), repos_agent_options=())
