module.exports = [
    require("@eslint/js").configs.recommended,
    {
        languageOptions: {
            sourceType: "script",
            globals: Object.fromEntries(["document", "Option", "prompt",
                "URLSearchParams", "window"].map((name) => [name, "readonly"])),
        },
        rules: { eqeqeq: "error", "max-len": ["error", 100], "prefer-const": "error" },
    },
];
