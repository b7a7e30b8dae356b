// typescript-eslint needs TypeScript 6's API, so package.json gives that the
// name "typescript". tsc is TypeScript 7.
import { defineConfig } from "eslint/config";
import typescript from "typescript-eslint";

export default defineConfig(
  typescript.configs.strictTypeChecked,
  { languageOptions: { parserOptions: { projectService: true } } },
  {
    files: ["dashboards/**/*.ts"],
    rules: {
      // The SDK prefers a dashboard schema that only the newest Grafana reads.
      "@typescript-eslint/no-deprecated": "off",
      "@typescript-eslint/explicit-function-return-type": [
        "error",
        { allowExpressions: true },
      ],
    },
  },
  {
    files: ["daemon/**/*.js"],
    rules: {
      "@typescript-eslint/restrict-template-expressions": [
        "error",
        { allowNumber: true },
      ],
    },
  },
  {
    files: ["tests/**/*.js"],
    extends: [typescript.configs.disableTypeChecked],
  },
);
